"""A Celery application, whose broker is in $CELERY_BROKER_URL."""

from celery import Celery

app = Celery("tasks", backend="rpc://")


@app.task
def add(a, b):
    return a + b


@app.task(bind=True)
def succeed_at_last(task):
    if task.request.retries < 2:
        raise task.retry(countdown=0.05)
    return f"after {task.request.retries} retries"
