"""The log of administrative acts."""

import os
import subprocess

from pika import spec

from tests.access.fixture import EVERYTHING, AccessTest, bearer, token
from tests.support.protocol_clients import Amqp


class Audit(AccessTest):
    def assert_logged(self, act):
        self.broker.await_log(
            rf'info admin: the user "ann" at 127.0.0.1:\d+, in the namespace "team", asked to {act}'
        )

    def test_each_act_is_logged_with_who_did_it(self):
        self.start_with_tokens('[[namespaces]]\nname = "team"\n')
        login = ("ann", token(namespace="team", **EVERYTHING))
        client = self.connect(login=login)
        client.run("QUEUE q t")
        client.run("PUBLISH;delay=1h t x")
        job = self.get("/v1/queues/q/jobs?state=delayed", bearer(login[1])).json["jobs"][0]["id"]
        for command, act in [
            (f"/RETRY q {job}", f'retry the job {job} of the queue "q"'),
            (f"/DELETE q {job}", f'delete the job {job} of the queue "q"'),
            ("/PAUSE q", 'pause the queue "q"'),
            ("/RESUME q", 'resume the queue "q"'),
            ("/SET;max=5 q", 'change the settings of the queue "q"'),
            ("REDRIVE q", 'redrive the queue "q"'),
            ("PURGE q", 'purge the queue "q"'),
            ("UNBIND q t", 'unbind "t" from the queue "q"'),
            ("DROP q", 'drop the queue "q"'),
            ("KEEP t", 'keep the history of "t"'),
            ("FORGET t", 'forget the history of "t"'),
        ]:
            client.run(command)
            self.assert_logged(f"{act}: done")
        self.assert_raises_refusal("no-queue", client.run, "PURGE gone")
        self.assert_logged('purge the queue "gone": failed with no-queue')

        amqp = self.connect(Amqp, login, namespace="team")
        amqp.call(spec.Exchange.Declare(0, "e", "direct"), spec.Exchange.DeclareOk)
        amqp.call(spec.Exchange.Delete(0, "e"), spec.Exchange.DeleteOk)
        self.assert_logged('delete the exchange "e": done')

        subprocess.run(
            [os.environ["HOLLER"], "backup", self.folder / "copy.db"],
            env={"HOLLER_URL": f"holler://127.0.0.1:{self.broker.frame_port}"}
            | {"HOLLER_USER": "ann", "HOLLER_PASSWORD": login[1]},
            check=True,
            capture_output=True,
        )
        self.assert_logged("take a backup: done")
        victim = self.get("/v1/connections", bearer(login[1])).json["connections"][0]["id"]
        self.ask("DELETE", f"/v1/connections/{victim}", fields=bearer(login[1]))
        self.assert_logged(f"close the connection {victim}: done")

    def test_an_act_is_logged_even_if_its_client_does_not_wait(self):
        self.start_with_tokens('[[namespaces]]\nname = "team"\n')
        client = self.connect(login=("ann", token(namespace="team", **EVERYTHING)))
        client.run("QUEUE q t")
        client.send(b"DROP q\n")
        client.close()
        self.assert_logged('drop the queue "q": done')
