from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from polarwatch.ingest.filtering import stop_words


def test_stop_words_are_those_that_scikit_learn_publishes():
    assert stop_words() == ENGLISH_STOP_WORDS
