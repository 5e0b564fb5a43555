"""A pack is all that the services know about one job: a manifest, ONNX files and a card."""
