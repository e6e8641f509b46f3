"""A small FastAPI service, for its OpenAPI 3.1 document and its strict reading of requests: python3 rest_api.py PORT"""

import base64
import sys
from typing import Annotated, Any

import uvicorn
from fastapi import (
    Cookie,
    Depends,
    FastAPI,
    Form,
    Header,
    HTTPException,
    Query,
    Response,
    UploadFile,
)
from fastapi.security import APIKeyQuery
from pydantic import BaseModel, Field

KEY = "a+key/of-the-service"


class Folder(BaseModel):
    name: str
    size: float | None = Field(default=None, gt=0)
    children: list["Folder"] = []


def check_key(key: Annotated[str, Depends(APIKeyQuery(name="api_key"))]) -> None:
    if key != KEY:
        raise HTTPException(403)


app = FastAPI(title="Archive API", dependencies=[Depends(check_key)])


@app.put("/folders/{name}", operation_id="put_folder")
def put_folder(
    name: str,
    folder: Folder,
    tag: Annotated[list[str] | None, Query()] = None,
    x_trace: Annotated[str | None, Header()] = None,
    theme: Annotated[str | None, Cookie()] = None,
) -> dict[str, Any]:
    return {"name": name, "folder": folder.model_dump(exclude_unset=True), "tag": tag, "trace": x_trace, "theme": theme}


@app.put("/folders/{name}/seal", operation_id="seal_folder")
def seal_folder(name: str) -> str:
    return f"sealed {name}"


@app.post("/notes", operation_id="add_note")
def add_note(text: Annotated[str, Form()], labels: Annotated[list[int], Form()]) -> dict[str, Any]:
    return {"text": text, "labels": labels}


@app.post("/files", operation_id="upload")
async def upload(files: list[UploadFile], note: Annotated[str, Form()]) -> dict[str, Any]:
    return {"note": note, "files": [[file.filename, base64.b64encode(await file.read()).decode()] for file in files]}


@app.get("/logo", operation_id="logo")
def logo() -> Response:
    return Response(b"\x89PNG\x00", media_type="image/png")


@app.get("/busy", operation_id="busy")
def busy() -> None:
    raise HTTPException(429, f"Slow down, {KEY}", {"Retry-After": "7"})


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
