"""The probes' keys in an audit's files, and what each is called in words."""

CHANCE, MAJORITY = "chance", "majority"  # The baselines, with choices and without.
LANGUAGE_MODEL = "language_model"
MODEL = "model"
FULL_PROBES = ("A+Q+I", "Q+I")  # They see everything, so they are no shortcuts.
IMAGE_PROBES = ("A+I", "I")  # They see the image, and not the question.

PLAIN_NAMES = {
    CHANCE: "Guessing",
    MAJORITY: "Commonest answer",
    "frequency": "Most often right",
    "longest": "Longest choice",
    "position": "Commonest position",
    "opening": "Opening words",
    "ngrams": "Wording, no image",
    "A": "Choices only",
    "A+Q": "No image",
    "A+I": "No question",
    "Q": "Question only",
    "I": "Image only",
    LANGUAGE_MODEL: "Language model, no image",
    "A+Q+I": "Sees everything",
    "Q+I": "Sees everything",
    MODEL: "Your model",
}

# As the subject of a sentence.
DESCRIPTIONS = {
    CHANCE: "Guessing",
    MAJORITY: "Always giving the commonest answer",
    "frequency": "Picking the choice that was most often right in training",
    "longest": "Picking the longest choice",
    "position": "Picking the commonest position",
    "opening": "Giving the commonest answer for the question's opening words",
    "ngrams": "A linear model of the wording, with no image",
    "A": "A model that sees only the choices",
    "A+Q": "A model that never sees the image",
    "A+I": "A model that never sees the question",
    "Q": "A model that never sees the image",
    "I": "A model that never sees the question",
    LANGUAGE_MODEL: "A language model that never sees the image",
}
