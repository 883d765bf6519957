# yaml-language-server: $schema=schema.json
#
# Which words make a classifier take a message for a complaint?
# `make samples` writes the made-up messages and trains the model.

data:
  path: ../sample_data/generated/messages.csv
  id: TICKET
  rows: [1]
model: ../sample_data/generated/complaints.joblib   # a TF-IDF vectoriser and a logistic regression
predictedTarget: complaint

input:
  - variables: [MESSAGE]
    level: text               # its words are removed in turn; no reference data is needed
