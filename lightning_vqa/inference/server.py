"""A model behind HTTP, on LitServe. Only the worker's process imports torch."""

import base64
import logging
import multiprocessing
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import litserve
from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, StringConstraints, Tag

from lightning_vqa.errors import UserError
from lightning_vqa.messages import log
from lightning_vqa.text import MAX_CHARACTERS, MAX_CHOICES

if TYPE_CHECKING:
    from lightning_vqa.inference.model import VQAModel

MOST_QUESTIONS, MOST_CONNECTIONS = 64, 256
_BATCH_WAIT = 0.005  # Seconds.


def _file_bytes(image: Any) -> bytes:
    """The model is only ever given bytes, so that no request can name a file or an address for it to open."""
    try:
        encoded = image.partition(";base64,")[2] if image.startswith("data:") else image
        return base64.b64decode("".join(encoded.split()), validate=True)
    except (AttributeError, ValueError):
        raise ValueError("send the file's bytes in base64. A path or URL is never opened") from None


Text = Annotated[str, StringConstraints(max_length=MAX_CHARACTERS)]


class Question(BaseModel):
    """The arguments of `VQAModel.answer`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    image: Annotated[bytes, BeforeValidator(_file_bytes)] | None = None
    question: Text
    choices: Annotated[list[Text], Field(max_length=MAX_CHOICES)] | None = None
    story: Text | None = None
    top_k: Annotated[int, Field(ge=1, le=MAX_CHOICES)] | None = None


def _kind(body: Any) -> str:
    return "list" if isinstance(body, list) else "request"


Body = Annotated[
    Annotated[Question, Tag("request")] | Annotated[list[Question], Field(max_length=MOST_QUESTIONS), Tag("list")],
    Discriminator(_kind),
]


class AnswerAPI(litserve.LitAPI):
    """Answers together the requests that are waiting. One that is wrong fails alone."""

    def __init__(self, load: Callable[[], "VQAModel"], address: str, key: str | None, batch_size: int) -> None:
        super().__init__(max_batch_size=batch_size, batch_timeout=_BATCH_WAIT)
        self.load, self.address, self.key = load, address, key
        self.mistakes, self._mistakes_in = multiprocessing.Pipe(duplex=False)  # Why the worker could not start.

    def setup(self, device: str) -> None:
        """Load the model and its encoders, so that a healthy server is ready to answer."""
        try:
            self.model = self.load()
            self.model.warm_up()
        except UserError as error:
            self._mistakes_in.send(str(error))
            logging.disable()  # The worker ends here, and LitServe would log a traceback.
            raise
        log.info(f"Send questions to {self.address}/predict")

    def authorize(self, request: Request) -> None:
        """Every route but the health check needs the key, if there is one."""
        sent = request.headers.get("X-API-Key", "").encode("latin-1")
        if self.key and request.scope["path"] != "/health" and not secrets.compare_digest(sent, self.key.encode()):
            raise HTTPException(401, "Send the server's key in the header X-API-Key.")

    def decode_request(self, request: Body) -> Question | list[Question]:
        """FastAPI has checked the request against this signature."""
        return request

    def predict(self, bodies: Any) -> Any:
        """A response for each request. LitServe gives them as a list unless the batch size is 1."""
        return self._respond(bodies) if self.max_batch_size > 1 else self._respond([bodies])[0]

    def _respond(self, bodies: list[Question | list[Question]]) -> list[JSONResponse]:
        try:
            found = iter(self._answer([q for body in bodies for q in (body if isinstance(body, list) else [body])]))
            return [JSONResponse([next(found) for _ in b] if isinstance(b, list) else next(found)) for b in bodies]
        except Exception as error:
            if len(bodies) > 1:
                return [self._respond([body])[0] for body in bodies]
            if isinstance(error, UserError):
                return [JSONResponse({"detail": str(error)}, 422)]
            log.exception("A request failed.")
            return [JSONResponse({"detail": "The model failed. The server's log says why."}, 500)]

    def _answer(self, questions: list[Question]) -> list:
        answers: dict[int, Any] = {}
        for top_k in {question.top_k for question in questions}:
            alike = {place: dict(question) for place, question in enumerate(questions) if question.top_k == top_k}
            answers.update(zip(alike, self.model(list(alike.values()), top_k=top_k), strict=True))
        return [answers[place] for place in range(len(questions))]


def serve(
    load: Callable[[], "VQAModel"], host: str, port: int, key: str | None, batch_size: int, max_bytes: int
) -> None:
    """Serve until interrupted. `load` is called in the worker's process, so it must be picklable."""
    api = AnswerAPI(load, f"http://{f'[{host}]' if ':' in host else host}:{port}", key, batch_size)
    # With no timeout a request is never dropped for waiting. The limit on connections keeps the wait bounded.
    server = litserve.LitServer(api, "cpu", timeout=False, max_payload_size=max_bytes, disable_openapi_url=True)
    server.app.exception_handler(RequestValidationError)(_refuse)
    try:
        server.run(host, port, log_level="warning", generate_client_file=False, limit_concurrency=MOST_CONNECTIONS)
    except RuntimeError:
        if not api.mistakes.poll():
            raise
        raise UserError(api.mistakes.recv()) from None


def _refuse(_: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own response would repeat the request, with its image."""
    first = error.errors()[0]
    if place := ".".join(ascii(part).strip("'")[:50] for part in first["loc"][2:]):
        return JSONResponse({"detail": f"{place}: {first['msg'].removeprefix('Value error, ')}."}, 422)
    advice = f"Send an object with a question, or a list of up to {MOST_QUESTIONS}, as Content-Type: application/json."
    return JSONResponse({"detail": advice}, 422)
