"""The payment step of orders.pipe. It moves no money."""

ACCEPTED = ("card", "voucher")


def charge(order: dict) -> str:
    if order["payment"] not in ACCEPTED:
        raise ValueError(f"cannot take payment by {order['payment']}")
    return f"charged {order['total']:.2f}"
