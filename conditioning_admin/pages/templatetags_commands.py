"""`{% command_line "login_link" %}` is that command as it is typed for this copy of the dashboard."""

from django import template

from conditioning_admin.installation.command_line import command_line

register = template.Library()
register.simple_tag(command_line)
