"""Fetch the files that convert.py reads. Usage: download.py REPO REVISION DIR"""

import sys

from huggingface_hub import snapshot_download

# Only these, as a repository may also hold many gigabytes of ONNX exports.
FILES = ["config.json", "tokenizer.json", "model*.safetensors"]


def main() -> None:
    repo, revision, directory = sys.argv[1:]
    snapshot_download(repo, revision=revision, allow_patterns=FILES, local_dir=directory)


if __name__ == "__main__":
    main()
