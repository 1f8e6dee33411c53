"""Fetch the files that convert.py reads. Usage: download.py REPO REVISION DIR"""

import sys

from huggingface_hub import hf_hub_download

# Named one by one, as the repository also holds many gigabytes of ONNX exports.
FILES = ("config.json", "tokenizer.json", "model.safetensors")


def main() -> None:
    repo, revision, directory = sys.argv[1:]
    for name in FILES:
        hf_hub_download(repo, name, revision=revision, local_dir=directory)


if __name__ == "__main__":
    main()
