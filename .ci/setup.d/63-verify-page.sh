# A browser for the test of verify.html.
command -v chromium >/dev/null || apt_install chromium
