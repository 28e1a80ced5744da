"""Every workaround for fairseq, each with its reason. Nothing here knows an architecture by name.

`apply` wraps a few of fairseq's functions. The wrappers act only for a task that asks for them, so stock
architectures behave as they do without the plugin.
"""

import functools

from mmt_plugin.compat import arguments, checkpoints, messages, training_loop
from mmt_plugin.warning_file import record_warnings


@functools.cache
def apply() -> None:
    """Put the workarounds in place, once."""
    arguments.wrap_parser()
    checkpoints.allow_plain_objects()
    messages.hide_input_tracebacks()
    messages.quieten_imports()
    record_warnings()
    training_loop.wrap_loading_and_saving()
