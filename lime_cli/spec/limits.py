"""Sizes past which input is refused at once. All lie well above real use."""

SPEC_BYTES = 1_000_000
SPEC_DEPTH = 20
SPEC_ALIASES = 100
SPEC_VALUES = 100_000  # after aliases are expanded
SAMPLE_SIZE = 2_000_000
TERMS = 2_000  # of a tabular surrogate: one for each interval input and each level shown
SAMPLE_CELLS = 100_000_000  # sampleSize x inputs
PARTS_FITTED = 500  # words or regions in one surrogate; more are screened, not refused
TEXT_CHARACTERS = 1_000_000
FILE_PIXELS = 64_000_000
MODEL_PIXELS = 4_200_000  # of an image as the model gets it
IMAGE_SEGMENTS = 2_000
SWEEP_WIDTHS = 50
SAMPLED_ROWS = 5_000_000  # that diagnostics.samples writes, over all queries
GRID_POINTS = 1_000  # along one input
PAIR_POINTS = 40_000
CLUSTERS = 20
GOAL_INPUTS = 50
ORDERINGS = 100_000
CONSTRAINTS = 1_000
