import toys
from hypothesis import given
from hypothesis import strategies as st

from compress.data.examples import Examples
from compress.distillation.augmentation import Augmenter

CLS, SEP = toys.VOCABULARY.index("[CLS]"), toys.VOCABULARY.index("[SEP]")
TEXT = st.lists(st.sampled_from([*toys.PLAIN[:9], "今", "good1 " * 300]), max_size=4).map(" ".join)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=5), st.integers(0, 99))
def test_a_pair_stays_a_well_formed_pair(checkpoint, pairs, seed):
    for row in Augmenter(checkpoint, Examples(pairs)).rows(300, seed):
        ids, segments, *_ = row.tokens
        assert (ids[0], ids[-1], ids.count(CLS), ids.count(SEP)) == (CLS, SEP, 1, 2)
        assert segments == [int(position > ids.index(SEP)) for position in range(len(ids))]
        assert len(ids) <= 512


def test_rows_follow_the_seed_and_reach_beyond_the_data(checkpoint):
    augmenter = Augmenter(checkpoint, Examples([row["text"] for row in toys.rows(20, 0)]))
    assert augmenter.rows(2000, 1) == augmenter.rows(2000, 1) != augmenter.rows(2000, 2)
    seen = {word for row in toys.rows(20, 0) for word in row["text"].split()}
    assert len({toys.VOCABULARY[token] for row in augmenter.rows(2000, 1) for token in row.tokens.ids} - seen) > 50
