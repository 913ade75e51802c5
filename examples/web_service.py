"""A web service around an exported file. It needs `mlcc[serve]` and Flask, and no PyTorch.

    mlcc export runs/mine --out model.onnx --engine int8
    flask --app 'examples/web_service.py:create_app("model.onnx")' run
    curl --data-binary @photo.jpg http://127.0.0.1:5000/predict

For a model of texts or vectors, post JSON, such as {"input": "Where is my parcel?"}.
In production, run the same `create_app` under a WSGI server such as gunicorn.
"""

import math

from flask import Flask, request

import mlcc


def create_app(path):
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 20_000_000
    model = mlcc.load(path)  # once: all the server's threads share it

    @app.post("/predict")
    def predict():
        # A string that is given as an image is opened as a path, so a caller's image goes in only as bytes.
        if model.inputs == "images":
            item = request.get_data()
        elif isinstance(body := request.get_json(), dict) and "input" in body:
            item = body["input"]
        else:
            return {"error": 'Post JSON with the key "input".'}, 400
        (probabilities,), (decisions,) = model.predict([item], return_decisions=True)
        return {
            # JSON has no NaN, which stands for a label with no threshold, or for "ask a person".
            label: {"probability": probability, "decision": None if math.isnan(decision) else bool(decision)}
            for label, probability, decision in zip(model.labels, probabilities, decisions, strict=True)
        }

    @app.errorhandler(mlcc.InputError)
    def refuse(error):
        return {"error": str(error)}, 400

    return app
