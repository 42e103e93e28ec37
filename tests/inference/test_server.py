"""The real server, on a bundle, with an empty Hub cache and no way to the network."""

import base64
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
import requests

from lightning_vqa import from_pretrained
from tests.support import samples
from tests.support.commands import PROJECT, run, start
from tests.support.samples import COLOURS, QUESTIONS

KEY = {"X-API-Key": "sesame"}
NO_NETWORK = """
import pathlib, sys

def refuse(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        pathlib.Path(__file__).with_name("tried-the-network").touch()
        raise OSError("The network is cut.")

sys.addaudithook(refuse)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def served(mlp_run, tmp_path_factory):
    folder, port, model = tmp_path_factory.mktemp("served"), free_port(), from_pretrained(mlp_run, device="cpu")
    model.save_pretrained(folder / "bundle", with_encoders=True)
    (folder / "sitecustomize.py").write_text(NO_NETWORK)
    process = start(
        *(
            "-u",
            PROJECT / "scripts/serve.py",
            folder / "bundle",
            "--port",
            port,
            "--max_megabytes",
            1,
            "--device",
            "cpu",
        ),
        PYTHONPATH=os.pathsep.join([str(folder), str(PROJECT)]),
        HF_HOME=str(folder / "empty"),
        LIT_SERVER_API_KEY=KEY["X-API-Key"],
    )
    try:
        output = []
        assert any(output.append(line) or "Send questions to" in line for line in process.stdout), "".join(output)
        patient = requests.Session()
        patient.mount(
            "http://", requests.adapters.HTTPAdapter(max_retries=requests.adapters.Retry(9, backoff_factor=0.1))
        )
        assert patient.get(f"http://127.0.0.1:{port}/health").text == "ok"
        family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", port=port, model=model, family=family)
    finally:
        process.terminate()
    output, _ = process.communicate(timeout=60)  # The pipe closes only once every worker has ended.
    assert "Traceback" not in output
    assert not (folder / "tried-the-network").exists()


def question(photo, **more):
    image = base64.b64encode(samples.picture(photo)).decode()
    return {"image": image, "question": QUESTIONS[photo % 2], "choices": COLOURS} | more


def post(served, body, headers=KEY):
    return requests.post(f"{served.url}/predict", json=body, headers=headers, timeout=120)


def close_to(answers):
    return [found | {"score": pytest.approx(found["score"], abs=2e-3)} for found in answers]


def test_sixteen_clients_get_what_answer_batch_gives_and_a_bad_request_fails_alone(served):
    photos = range(96)
    bodies = [question(p, top_k=1 + p % 3) | ({"image": "bm90IGFuIGltYWdl"} if p % 8 == 7 else {}) for p in photos]
    with ThreadPoolExecutor(16) as clients:
        responses = list(clients.map(lambda body: post(served, body), bodies))
    images, questions = [samples.picture(photo) for photo in photos], [body["question"] for body in bodies]
    expected = served.model.answer_batch(images, questions, [COLOURS] * len(photos))
    for photo, response in zip(photos, responses, strict=True):
        if photo % 8 == 7:
            assert (response.status_code, "not a known image format" in response.json()["detail"]) == (422, True)
        else:
            assert response.json() == close_to(expected[photo][: 1 + photo % 3])


def test_a_list_of_questions_gets_a_list_of_results(served):
    as_url = question(1) | {"image": f"data:image/png;base64,{question(1)['image']}"}
    assert [best["answer"] for best, *_ in post(served, [question(2), as_url]).json()] == ["blue", "green"]
    assert post(served, []).json() == []


def test_a_path_or_url_is_never_opened(served, server, tables):
    server.files["red.png"] = samples.picture(0)
    downloads = len(server.ranges)
    for image in str(tables / "images/0.png"), (tables / "images/0.png").as_uri(), f"{server.url}/files/red.png":
        response = post(served, question(0, image=image))
        assert (response.status_code, "never opened" in response.text) == (422, True)
    assert len(server.ranges) == downloads


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (question(0, image="A" * 1_000_000), 413, "too large"),
        ([question(0)] * 65, 422, "up to 64"),
        (question(0, question="x" * 10_001), 422, "question: .* 10000"),
        (question(0, question="\ud800"), 422, "question: "),
        (question(0, choices=None), 422, "give it choices"),
        ([question(0), question(0, topk=1)], 422, "1.topk: "),
        ("What?", 422, "Send an object"),
    ],
    ids=range(7),
)
def test_a_bad_request_gets_a_short_reason(served, body, status, message):
    response = post(served, body)
    assert (response.status_code, len(response.text) < 200) == (status, True)
    assert re.search(message, response.json()["detail"])


def test_it_listens_on_loopback_and_needs_its_key(served):
    listening = {c.laddr.ip for own in served.family for c in own.net_connections() if c.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}
    assert [post(served, question(0), sent).status_code for sent in ({}, {"X-API-Key": "é"}, KEY)] == [401, 401, 200]
    assert requests.get(f"{served.url}/info").status_code == 401


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_a_busy_port_is_a_message(served, mlp_run, command):
    with pytest.raises(SystemExit, match=f"port {served.port}: address already in use. Choose another"):
        run(command, mlp_run, "--port", served.port)


def test_a_model_that_cannot_load_is_one_message(tmp_path):
    process = start(PROJECT / "scripts/serve.py", tmp_path, "--port", free_port())
    output, _ = process.communicate(timeout=300)
    assert (process.returncode, "Traceback" in output) == (1, False)
    assert "is incomplete or damaged" in output.splitlines()[-1]
    assert not list(tmp_path.iterdir())  # LitServe would leave a client.py.
