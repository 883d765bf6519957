# yaml-language-server: $schema=schema.json
#
# Boosted trees that set an interest rate. Estimates are in the units of the prediction: percentage points.
# `make samples` writes the synthetic loans and trains the model.

data:
  path: ../sample_data/generated/applicants.csv
  id: APPLICATION
  rows: [1, 2]                # the second applicant left REASON and DEBTINC blank
referenceData: ../sample_data/generated/loans.csv
model: ../sample_data/generated/regression.joblib
predictedTarget: RATE         # for a model with one output, any label
exponentialKernel: 1.5        # a stated width gives classic LIME, in which all inputs move at once
