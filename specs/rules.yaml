# yaml-language-server: $schema=schema.json
#
# Inputs as they really are: a code for "no file", a computed ratio, a limit on a balance, and ordered grades.
# `make samples` writes the synthetic accounts. The model is a small points table in Python.

data: {path: ../sample_data/generated/accounts.csv, rows: [4]}
referenceData: ../sample_data/generated/accounts.csv
model: {code: ../sample_data/accounts.py, function: points}

input:
  - variables: [LATE]
    special: {-9: No bureau file}   # a level beside the counts: no value between -9 and 0 is ever scored
  - variables: [GRADE]
    level: ordinal                  # neighbouring grades are nearer, and curves keep this order
    levels: [poor, fair, good, excellent]
  - variables: [BALANCE, LIMIT]

derived:
  UTILIZATION: BALANCE / LIMIT      # recomputed in every row; its effect goes to BALANCE and LIMIT
constraints:
  - BALANCE <= LIMIT                # holds in every generated row and every suggestion

decision: {adverseBelow: 620}       # these are points, so a low score is the bad one
reasons:
  baseline: best                    # points below each input's best attainable value
whatIf:
  variables: [BALANCE, GRADE]
  direction: {GRADE: up}
  goal: decision                    # the good side of 620
