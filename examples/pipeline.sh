#!/bin/sh
# A job script: it runs a wasm program as a step, and pipes the output through a native tool.
#
#     wasq submit --wait examples/pipeline.sh examples/hello.wat
#
# The script is copied at submission, so paths start at the folder where the command was typed.
set -eu

# In a pipeline the shell would ignore a failure of the step.
greeting=$(wasq run "${1:-hello.wat}")
printf '%s\n' "$greeting" | tr '[:lower:]' '[:upper:]'
