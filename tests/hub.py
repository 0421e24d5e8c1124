"""The models that tests and benchmarks download, each at a fixed revision."""

from pathlib import Path

REVISIONS = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "rhasspy/piper-voices": "787e2bde51f316fdd6727dbe37b765f37c766413",
}
MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def download(repository, file):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file, revision=REVISIONS[repository]))
