"""The stated limits on input. docs/reference/settings.md lists them."""

MB = 1024 * 1024

FILE_BYTES = 64 * MB
REPORT_BYTES = 512 * MB
SETTINGS_BYTES = 1 * MB
OUTPUT_BYTES = 32 * MB  # for each of an agent's two streams
PROBE_OUTPUT_BYTES = 512 * MB  # on disk
SERVICE_LOG_BYTES = 1 * MB
REQUEST_BYTES = 64 * MB
CALLS_BYTES = 1024 * MB  # all that one attempt and its model say to each other
FROZEN_BYTES = 512 * MB  # all the bodies that one `freeze` or recording keeps
LOGGED_REQUESTS = 100_000  # in one attempt
LOGGED_BYTES = 256 * MB  # of their bodies, and again of the pages that `grounded` reads
ARTIFACTS = 1000  # files of one attempt, which may total FILE_BYTES
TASK_BYTES = 100_000  # a task is one argument, and Linux stops those at 128 KiB
YAML_BYTES = 1 * MB
YAML_EXPANDED_BYTES = 4 * MB  # with every alias spelt out
DRILL_STEPS = 50_000  # in one file, over all its parameters
TABLE_ROWS = 100_000
TABLE_COLUMNS = 16_384  # a spreadsheet may write all of its own
RECORDED_MESSAGES = 2_000_000  # that the requests of one recording repeat from earlier ones
JQ_BYTES = 100_000  # jq aborts the process when compiling runs out of memory
SQL_ROWS = 100_000
IMAGE_PIXELS = 50_000_000
NESTING = 200
TOO_DEEP = f"nested deeper than the limit of {NESTING}"
JUDGE_MEMORY_BYTES = 2048 * MB
PLUGIN_SECONDS = 30.0  # for a call of a plugin that no step or case gives a limit
