"""The task, which wires models, data and training together. Importing it registers it with fairseq."""

from mmt_plugin import compat
from mmt_plugin.tasks import multimodal_translation  # noqa: F401

compat.apply()
