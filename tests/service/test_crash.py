import crowdbayes as cb
from tests.campaign.driver import blank
from tests.service.crash import crash


def test_a_kill_loses_no_answer_and_no_retirement(here):
    cb.Campaign.create("c.db", blank(3), max_answers=5).close()
    n_answers, n_retired = crash("c.db", range(500), 1500, 1)
    assert n_answers > 1400 and n_retired > 50
