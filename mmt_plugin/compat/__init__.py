"""Every workaround for fairseq, each with its reason. Nothing here knows an architecture by name.

`apply` wraps a few of fairseq's functions. The wrappers act only for a task that asks for them, so stock
architectures behave as they do without the plugin.
"""

import functools

from mmt_plugin.compat import messages
from mmt_plugin.warning_file import record_warnings

messages.quieten_imports()


@functools.cache
def apply() -> None:
    """Put the workarounds in place, once."""
    from mmt_plugin.compat import arguments, checkpoints, training_loop  # they import those libraries

    arguments.wrap_parser()
    checkpoints.allow_plain_objects()
    messages.hide_input_tracebacks()
    record_warnings()
    training_loop.wrap_loading_and_saving()
