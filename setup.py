import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "mmt_plugin/__init__.py").read_text())[0]

setup(
    name="mmt-plugin",
    version=VERSION,
    description="Multimodal machine translation with debiased word vectors, as a fairseq plugin",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author="The mmt_plugin contributors",
    license="MIT",
    python_requires=">=3.10,<3.13",
    packages=find_packages(include=["mmt_plugin", "mmt_plugin.*"]),
    package_data={"": ["py.typed", "*.jinja", "*.css", "*.txt"]},
    install_requires=[
        # The last official release does not import on Python 3.11 or later.
        'fairseq==0.12.2; python_version < "3.11"',
        'fairseq-fixed==0.12.3.1; python_version >= "3.11"',
        # fairseq does not import with torch 2.16, which has no torch.jit.script. 2.15 is untested.
        "torch>=2.6,<2.15",
        "torchvision>=0.21",
        "backports-zstd>=1",
        "click>=8.2",
        "fasttext>=0.9.3",
        "filelock>=3.30",
        "gensim>=4.4",
        "h5py>=3.10",
        "hdf5plugin>=5",
        "huggingface_hub>=0.25",
        "isal>=1.6.1",
        "jinja2>=3.1",
        "llvmlite>=0.43",
        "matplotlib>=3.10",
        "numba>=0.60",
        "numpy>=2",
        "omegaconf",  # fairseq chooses the version
        "orjson>=3.9",
        "pillow>=11.3",
        "pillow-heif>=1.1",
        "protobuf>=4",  # reads SentencePiece's model files
        "pooch>=1.8",
        "pydantic>=2.12",
        "pylatexenc>=2.10",
        "pyyaml>=6",
        "regex>=2023.10.3",
        "rich>=13",
        "sacrebleu>=2.4",
        "sacremoses>=0.1.1",
        "safetensors>=0.4",
        "scipy>=1.13",
        "sentencepiece>=0.2",
        "submitit>=1.5",
        "subword-nmt>=0.3.8",
        "tabulate>=0.10",
        "tensorboard>=2.19",  # for fairseq's --tensorboard-logdir
        "tifffile>=2024.8",
        "timm>=1.0.20",
        "webencodings>=0.5.1",
        "xopen>=2.1",
    ],
    extras_require={
        "dev": [
            "hypothesis",
            "import-linter>=2.3",
            "mypy",
            "psutil",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["mmt = mmt_plugin.cli:main"]},
)
