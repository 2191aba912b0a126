"""A Celery application on quorum queues. As a program, it calls its tasks and prints the results."""

import json
import time

from celery import Celery

app = Celery("quorum_tasks", backend="rpc://")
app.conf.update(
    task_default_queue_type="quorum",
    task_default_exchange_type="topic",  # With a direct one, the worker would do the waiting.
    broker_transport_options={"confirm_publish": True},
    worker_enable_remote_control=False,
)


@app.task(name="when", bind=True)
def when(task):
    return {"time": time.time(), "waited_in": task.request.headers["x-last-death-queue"]}


@app.task(name="succeed_at_last", bind=True)
def succeed_at_last(task):
    if task.request.retries < 2:
        raise task.retry(countdown=1)
    return f"after {task.request.retries} retries"


@app.task(name="measure")
def measure(text):
    return len(text)


if __name__ == "__main__":
    start = time.time()
    calls = {
        "countdown": when.apply_async(countdown=3),
        "retry": succeed_at_last.delay(),
        "large": measure.delay("x" * 5_000_000),
    }
    print(json.dumps({"start": start} | {name: call.get(30) for name, call in calls.items()}))
