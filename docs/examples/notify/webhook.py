#!/usr/bin/env python3
"""Posts the notice to a chat's incoming webhook, in the form that Slack and Mattermost take.

The URL is a secret, so it comes from a file:   NOTIFY=./webhook.py ~/.gpufleet-webhook
"""
import html
import json
import sys
import urllib.request
from pathlib import Path

notice = sys.stdin.buffer.read().decode()
# In a code block, and with no way out of it, a test's name can neither format text nor mention anyone.
text = "```\n" + html.escape(notice.replace("`", "'"), quote=False) + "```"
request = urllib.request.Request(Path(sys.argv[1]).read_text().strip(), json.dumps({"text": text}).encode(), {"Content-Type": "application/json"})
try:
    urllib.request.urlopen(request, timeout=60).close()
except OSError as error:
    sys.exit(f"the webhook did not take the notice: {error}")
