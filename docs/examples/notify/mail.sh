#!/usr/bin/env bash
# Mails the notice, with the page attached.   NOTIFY=./mail.sh team@example.org
set -euo pipefail
part=gpufleet-$$-$RANDOM
PATH=$PATH:/usr/sbin

{
  printf 'To: %s\nSubject: [gpufleet] %s\nMIME-Version: 1.0\n' "${1:?give an address}" "$GPUFLEET_SUBJECT"
  printf 'Content-Type: multipart/mixed; boundary=%s\n\n--%s\n' "$part" "$part"
  printf 'Content-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n\n'
  cat
  if [ -f "${GPUFLEET_REPORT-}" ]; then
    printf -- '\n--%s\nContent-Type: text/html; charset=UTF-8\nContent-Transfer-Encoding: base64\n' "$part"
    printf 'Content-Disposition: attachment; filename=report.html\n\n'
    base64 < "$GPUFLEET_REPORT" | fold -w 76
  fi
  printf -- '\n--%s--\n' "$part"
} | sendmail -i -t
