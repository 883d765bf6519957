# yaml-language-server: $schema=schema.json
# One input and a known curve: the surrogate is a weighted line through the reference rows.
# The model gives 4.874 at 5.3 hours. The line gives 4.965, with a slope of 0.847.
data:
  path: ../sample_data/curve.csv
  where: {hours: 5.3}
referenceData: ../sample_data/curve.csv
model: {code: ../sample_data/curve.py, function: score}
predictedTarget: score
input:
  - variables: [hours]
    level: interval

# Generate nothing: the 22 reference rows are the neighbourhood.
sampling: reference
selection: none

# Widths are in reference standard deviations, and one of those is 3.0283 hours.
exponentialKernel: 0.330215  # 1 hour
diagnostics:
  kernelSweep: [0.115575, 0.330215, 0.825539]  # 0.35, 1 and 2.5 hours
