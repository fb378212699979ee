"""Compiles a template. With jinja2 recorded, this is deep code that keeps many objects in reach."""

import jinja2

SOURCE = """\
<h1>{{ title | upper }}</h1>
{% for item in items if item.count > 0 %}
  <li>{{ loop.index }}. {{ item.name }}: {{ item.price * item.count }}</li>
{% endfor %}
"""

template = jinja2.Environment().from_string(SOURCE)
print("compiled", template is not None)  # mark: end
