"""Every limit, in one place. Read them as `limits.NAME` where a test may shorten one."""

MAX_STEPS = 200
"""Steps in one `AgentSpec`."""

MAX_VALUE_CHARS = 4000
"""One value that a step saves, measured as JSON."""

MAX_RESULT_CHARS = 16000
"""What the model is shown of one tool result, measured as JSON."""

MAX_ROUNDS = 12
"""Model replies in a row with no caller turn between them."""

EMPTY_REPLY_ATTEMPTS = 3
"""How many times an empty reply is asked again."""

CHECK_MESSAGES = 24
"""The spoken messages that a check reads, and that are searched for evidence."""

MAX_TURN_CHARS = 4000
"""One turn of the caller's, as far as code reads it. A longer one is never a yes."""

QUIET_SECONDS = 0.7
"""How long after the caller's voice ended a closing tool may start."""

FADE_SECONDS = 2.0
"""How long after a sound ended a turn can still begin that dates from it."""

NEARBY_STEPS = 8
"""How many later steps' values one tool takes early, and how many earlier steps' it corrects."""

SHORT_INSTRUCTIONS_CHARS = 400
"""Instructions that are shown beside a value that is taken early. A step with longer ones runs."""

MAX_HOPS = 32
"""Tasks that the call may pass through in a row, when none of them has a step to run."""

MAX_CHOICES = 200
"""The values of one `Assign(choices=...)`."""

MAX_KEYS = 32
"""One entry on the keypad."""

KEYPAD_SECONDS = 5.0
"""The pause that ends an entry on the keypad."""

REPLY_SECONDS = 20.0
"""A whole reply, from the request to its last token."""

CHECK_SECONDS = 8.0
"""A finish check."""

WAIT_SECONDS = 4.0
"""A summary, or the check that the caller agreed. The caller waits for both."""

SETTLE_SECONDS = 4.0
"""Everything that is decided at the call's end."""

TOOL_SECONDS = 30.0
"""How long a turn waits for an ordinary tool with no `timeout_secs` of its own."""

CLOSING_TOOL_SECONDS = 60.0
"""A closing tool with no `timeout_secs` of its own."""

HOOK_SECONDS = 10.0
"""One async `CallHooks` handler, or one `on_enter`."""
