"""The agent's tools."""

import json
import os
import urllib.request

ORDERS = {"12": {"item": "a bell", "price": 9}, "31": {"item": "a saddle", "price": 45}}


def get_order(number):
    return ORDERS.get(number, {"error": "not found"})


def refund(number):
    """Moves real money, so promptreg.yaml gives it a stub."""
    payment = json.dumps({"order": number, "amount": ORDERS[number]["price"]}).encode()
    with urllib.request.urlopen(f"{os.environ['PAYMENTS_URL']}/refunds", payment) as response:
        return json.load(response)
