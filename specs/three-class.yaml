# yaml-language-server: $schema=schema.json
#
# A model that grades applicants A, B or C: what moves one of them towards the best and the worst grade?
# `make samples` writes the synthetic loans and trains the model.

data:
  path: ../sample_data/generated/applicants.csv
  id: APPLICATION
  where: {APPLICATION: A-0005}    # a value, a list of values, or a range like {min: 0, max: 5}
referenceData: ../sample_data/generated/loans.csv
model: ../sample_data/generated/three-class.joblib
predictedTarget: [A, C]           # one explanation for each class listed

# Without `input`, all the model's columns are explained: numbers as interval, the rest as nominal.
