from polarwatch.cli.output import Format, print_rows


def test_text_cannot_run_as_a_formula_and_numbers_stay_numbers(capsys):
    print_rows(["a", "b", "c"], [("=1+1", -0.5, None)], Format.CSV)
    assert capsys.readouterr().out == "a,b,c\n'=1+1,-0.5,\n"


def test_table_gives_the_terminal_no_control_characters(capsys):
    print_rows(["a", "b"], [("\x1b[2J", 0.25)], Format.TABLE)
    assert capsys.readouterr().out == "a        b\n\\x1b[2J  0.25000\n"
