"""What the dashboard is compared with. This module is also the benchmark's URL configuration."""

from django.contrib import admin
from django.urls import path

from conditioning_admin.bot.filters import PAGE_SIZE
from conditioning_admin.bot.models import ConditioningRow
from project.urls import urlpatterns as product

BOT = "The bot's method"
STOCK = "Stock admin list"

EVERY_ROW = """
    SELECT h.conditioning_id, h.conditioning_type, h.action_key, h.reason_normalized, h.reason_text,
           h.action_text, h.count, h.updated_at, u.user_disc_id, p.persona_nickname
    FROM conditioning_history h
    LEFT JOIN users u USING (user_id) LEFT JOIN personas p ON p.persona_id = h.actor_persona_id
    WHERE h.server_id = %s AND h.persona_lineage_id = %s
    ORDER BY h.updated_at DESC, h.conditioning_id DESC
"""


def bots_method(connection, server_id, lineage=4):
    """Reads every row as a plain tuple and groups in memory. It stops short of names and wording."""
    # By position, because naming each row's fields would slow the baseline and flatter us.
    groups = {}
    for row in connection.execute(EVERY_ROW, [server_id, lineage]).fetchall():
        if group := groups.get(row[1:4]):
            group[1] += row[6]
            group[2].append(row[8] or row[9])
        else:
            groups[row[1:4]] = [row, row[6], [row[8] or row[9]]]
    ordered = sorted(groups.values(), key=lambda group: (group[0][7], group[1]), reverse=True)
    return [[g for g in ordered if g[0][1] == kind and g[0][4]][:10] for kind in ("reward", "punish")]


stock = admin.AdminSite(name="stock")
stock.register(
    ConditioningRow,
    list_display=["conditioning_type", "action_key", "reason_text", "user", "count", "updated_at"],
    list_select_related=["user"],
    list_per_page=PAGE_SIZE,
    ordering=["-updated_at"],
)
STOCK_LIST = "/stock/conditioning_admin/conditioningrow/?server__server_id__exact={}&persona_lineage_id=4"

urlpatterns = [path("stock/", stock.urls), *product]
