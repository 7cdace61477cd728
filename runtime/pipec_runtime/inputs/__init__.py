"""Values as people give them, turned into the data that their declared types want.

`text` reads one typed word, such as a flag's value or a cell. `sheets` reads a CSV or TSV file as a list of records.
`values.InputReader` goes through a whole value: it reads the sheets that it names, expands `~`, and warns of keys that
no record has. So `-i rows=samples.csv` is first the text "samples.csv", then a list of records, and only then checked
against its type, as any other input is.
"""
