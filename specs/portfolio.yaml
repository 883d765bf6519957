# yaml-language-server: $schema=schema.json
#
# From a model to notices, with drift and segments. docs/portfolio.md goes through it.
# `make samples` writes the synthetic loans and trains the model.

data: {path: ../sample_data/generated/applicants.csv, id: APPLICATION}
referenceData: ../sample_data/generated/loans.csv
model: ../sample_data/generated/network.joblib
predictedTarget: P_BAD1

decision: {adverseAbove: 0.2}   # a higher probability of default is declined
reasons:
  baseline: cutoff              # compare with applicants who score near 0.2
  text:
    DEBTINC: {code: R01, text: Debt is high in relation to income, missing: Income could not be verified}
    DELINQ: {code: R02, text: Delinquent credit lines, missing: No payment history on file}

by: REASON                      # summaries and drift for each purpose of the loan
gates:
  maxPSI: 0.25
