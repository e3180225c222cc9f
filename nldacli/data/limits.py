"""The largest tables that are accepted. Beyond these, a mistake is likelier than a real table."""

MAX_ROWS = 20_000_000
MAX_COLUMNS = 25_000  # the human genes, and some columns about each sample
MAX_CELLS = 500_000_000  # 4 GB as float64
MAX_CATEGORIES = 100_000
MAX_CLASSES = 500
MAX_SUBGROUP_LEVELS = 100
MAX_LINE_CHARACTERS = 4_000_000
MAX_SHEET_CELLS = 30_000_000  # a workbook is read whole
MAX_UNPACKED_BYTES = 2_000_000_000  # of a workbook or a zip file
MAX_MEMBER_BYTES = 200_000_000  # of a file in a zip that is no text, and so is unpacked into memory
