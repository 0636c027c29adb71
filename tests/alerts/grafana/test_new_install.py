"""The dashboards on a database that holds nothing yet, and values that arrive in a URL."""


def faults(answers):
    return {key: answer.fault for key, answer in answers.items() if answer.fault}


def test_a_new_install_opens_without_an_error(site):
    answers = site.view()
    assert faults(answers) == {}
    assert answers["Keyword", "$keyword"].rows == [{"__value": "", "__text": "none yet"}]
    graph = "Who harms and who helps, as ${side_a} tells it (nodes)"
    assert answers["Regard", graph].values("title") == ["No pairs"]


def test_a_value_from_a_url_is_kept_though_it_is_no_option_and_breaks_nothing(site):
    odd = 'it\'s "<b>" \\'
    names = "keyword", "medium", "side_a", "period", "dates", "alert"
    answers = site.view(days=1, **dict.fromkeys(names, odd))
    assert faults(answers) == {}
    assert set(answers["Keyword", "Mentions"].values("metric")) == {odd}
