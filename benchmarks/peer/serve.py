"""The peer behind a bare endpoint that stores nothing: serve.py PORT SETUP MODEL SIDE_PX SCORE"""

import sys

import cv2
import numpy as np
import uvicorn
from fastapi import FastAPI, UploadFile
from fastapi.responses import JSONResponse
from predict import predictor

app, predict = FastAPI(), predictor(*sys.argv[2:])


@app.post("/")
async def analyse(photo: UploadFile) -> JSONResponse:
    """On the event loop: with a process for each core, a thread would only add work."""
    content = np.frombuffer(await photo.read(), np.uint8)
    return JSONResponse(predict(cv2.imdecode(content, cv2.IMREAD_COLOR)))


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
