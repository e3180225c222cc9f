from nldacli.data.cases.tags import Tags
from nldacli.data.checks import check_table
from nldacli.data.dataset import Dataset
from nldacli.data.source import DataSource


def find_cases(data: Dataset, tags: Tags, source: DataSource) -> Dataset:
    return check_table(data, tags, {*source.features, *source.categorical})
