import click


@click.command()
def datasets() -> None:
    """List the built-in data sets.

    Give one of their names to train or select-architecture, in place of a table.
    """
    from nldacli.cli.common.display import print_sheets
    from nldacli.data.builtin.catalogue import describe_datasets
    from nldacli.report.tables.sheets import Sheet

    entries = describe_datasets()
    rows = [
        [
            entry.name,
            str(entry.rows),
            str(entry.inputs),
            str(entry.classes or "quantity"),
            entry.split,
            entry.availability,
        ]
        for entry in entries
    ]
    header = ["Name", "Rows", "Inputs", "Classes", "Train / test", "From"]
    notes = "\n".join(f"{entry.name}: {entry.note}" for entry in entries)
    print_sheets([Sheet("datasets", "Built-in data sets", header, rows, f"\n{notes}")])
