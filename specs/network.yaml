# yaml-language-server: $schema=schema.json
#
# Why does a neural network expect this customer to default? This mirrors the example for SAS's PROC LIME.
# `make samples` writes the synthetic loans and trains the model. Paths are relative to this file.

data:                                                # DATA=: the rows to explain
  path: ../sample_data/generated/loans.csv
  rows: [15]                                         # counted from 1; leave out to explain every row
referenceData: ../sample_data/generated/loans.csv    # REFERENCEDATA=: usually the training data
model: ../sample_data/generated/network.joblib       # in place of ASTOREMODEL
predictedTarget: P_BAD1                              # the probability that BAD is 1
sampleSize: 5000                                     # observations generated around each query
seed: 12345
# exponentialKernel: 2.5                             # a width moves all inputs at once, as PROC LIME does

input:                                               # one entry for each INPUT statement
  - variables: [clno, debtinc, delinq, derog, loan, mortdue, ninq, value, yoj, clage]
    level: interval
  - variables: [reason]                              # JOB is not listed, so it keeps the customer's value
    level: nominal
