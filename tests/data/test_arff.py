import io

import arff
import pytest
from scipy.io.arff import loadarff

HEAD = "@relation r\n@attribute level numeric\n@attribute class {ill,well}\n@data\n"


def test_why_the_reader_is_our_own():
    """If this fails, a library has learnt the format and could replace readers/arff.py."""
    commented, weighted = HEAD + "1.5,well % checked\n", HEAD + "1.5,well,{2}\n"
    keel = HEAD.replace("numeric", "real [0, 9]") + "1.5, well\n"
    for text in (commented, weighted, keel):
        with pytest.raises(arff.ArffException):
            arff.loads(text)
    with pytest.raises(ValueError, match="checked"):
        loadarff(io.StringIO(commented))
    assert loadarff(io.StringIO(weighted))[0].tolist() == [(1.5, b"well")]  # the weight is lost
