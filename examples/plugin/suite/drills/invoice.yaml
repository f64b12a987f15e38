type: drill
suite: harbour
description: The invoice shows an account that can be paid to
nodes:
  - name: fetch_the_invoice
    args: { tool: http_request, url: /invoice.html }
    assert:
      - iban: "NO"
