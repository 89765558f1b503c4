from autoscaler.scheduling.filters import FILTERS, Scope


def test_the_table_is_in_the_order_in_which_its_filters_are_asked():
    scopes = [row.scope for row in FILTERS]

    assert scopes == sorted(scopes, key=list(Scope).index)
