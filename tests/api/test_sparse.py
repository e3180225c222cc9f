import numpy as np
import pytest
from scipy import sparse

from nldacli import NLDAClassifier
from nldacli.api.sparse import summarised_rows


@pytest.mark.parametrize(("groups", "learns_the_copies"), [(None, False), ("independent", True)])
def test_the_summary_of_a_sparse_matrix_keeps_copies_in_one_fold(groups, learns_the_copies):
    matrix = sparse.csr_array(sparse.random(200, 3000, density=0.01, random_state=0))
    rows = np.random.default_rng(0).permutation(600) % 200
    training, _ = summarised_rows(NLDAClassifier(), matrix[rows], rows % 2, None, groups)
    assert (np.corrcoef(training.inputs[:, 0], training.y)[0, 1] > 0.3) == learns_the_copies
