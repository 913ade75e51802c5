"""A fitted calibrator, as a notebook shows it."""

from jinja2 import Environment

from mlcc.posthoc.fileformat import Record

_MOST_LABELS = 100
_TEMPLATE = """
<div>
<p><b>Calibrator</b>: {{ record.curve_name }}, fitted on {{ "{:,}".format(record.rows) }} rows of
{{ "logits" if record.fitted.logits else "probabilities" }}.</p>
<p><b>Goal:</b> {{ wording[0] }}<br>
<b>Promised:</b> {{ wording[1] }}<br>
<b>Not promised:</b> {{ wording[2] }}</p>
<div style="max-height: 22em; overflow: auto"><table class="tex2jax_ignore mathjax_ignore">
<tr><th>label</th><th>prevalence</th><th>{{ record.threshold_heading }}</th></tr>
{% for name in record.labels[:most] %}
<tr><td>{{ name }}</td><td>{{ "%.3g" % record.fitted.prevalence[loop.index0] }}</td>
<td>{{ reasons.get(loop.index0) or record.threshold_text(loop.index0) }}</td></tr>
{% endfor %}
</table></div>
{% if record.labels | length > most %}
<p>The first {{ most }} labels. <code>thresholds_</code> has them all.</p>
{% endif %}
</div>
"""


def to_html(record: Record) -> str:
    wording = record.fitted.goal.wording(grouped=record.grouped)
    template = Environment(autoescape=True).from_string(_TEMPLATE)
    return template.render(
        record=record, wording=wording, reasons=record.fitted.thresholds.reasons, most=_MOST_LABELS
    )
