from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from cropscout.gateway.web.charts import Chart


@given(st.integers(0, 3700), st.lists(st.none() | st.just(0) | st.floats(0.0001, 1e7), max_size=5))
def test_a_chart_holds_all_its_values_between_a_few_ticks(days, values):
    first, last = date(2026, 1, 1), date(2026, 1, 1) + timedelta(days)
    chart = Chart.around([last, first], values)
    assert chart.ticks[0] == 0 and 2 <= len(chart.ticks) <= 5 and 1 <= len(chart.dates) <= 5
    assert all(value <= chart.ticks[-1] * (1 + 1e-8) for value in values if value)
    assert (chart.x(first, 0), chart.x(last, 1)) == ("0.000%", "100.000%")
    assert all(first <= day <= last for day in chart.dates)
