"""Debian's Postfix with a folder of its own: a submission port that hands mail on to Mailpit."""

import tempfile
from pathlib import Path
from typing import Self

from harness.disks import AS_ROOT
from harness.process import free_port, is_open, run, wait_for

LOGIN = {"username": "relay", "password": "quokka"}

MAIN = """\
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = mail.example.com
mydestination =
alias_maps =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
relayhost = [127.0.0.1]:{next_hop}
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
smtpd_sasl_auth_enable = yes
cyrus_sasl_config_path = {folder}/sasl
# As the submission port of Debian's own master.cf.
smtpd_relay_restrictions =
smtpd_recipient_restrictions = permit_sasl_authenticated,reject
"""

MASTER = """\
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
smtp unix - - n - - smtp
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""

SASL = """\
pwcheck_method: auxprop
auxprop_plugin: sasldb
mech_list: PLAIN LOGIN
sasldb_path: {folder}/sasl/users
"""


class Postfix:
    """It takes mail only from a client that has logged in. Starting it needs root, or sudo."""

    def __init__(self, next_hop: int) -> None:
        self.port = free_port()
        self.smtp = {"host": "127.0.0.1", "port": self.port, "tls": "none"}
        # Its daemons run as another user, who cannot enter pytest's folders.
        self.folder = folder = Path(tempfile.mkdtemp(prefix="postfix-"))
        folder.chmod(0o755)
        for name in ("queue", "sasl"):
            (folder / name).mkdir()
        (folder / "main.cf").write_text(MAIN.format(folder=folder, next_hop=next_hop))
        (folder / "master.cf").write_text(MASTER.format(port=self.port))
        (folder / "sasl/smtpd.conf").write_text(SASL.format(folder=folder))
        users = folder / "sasl/users"
        add = ["/usr/sbin/saslpasswd2", "-pcf", str(users), "-u", "mail.example.com"]
        run(*add, LOGIN["username"], stdin=LOGIN["password"])
        users.chmod(0o644)

    def __enter__(self) -> Self:
        self._control("start")
        wait_for(lambda: is_open(self.port), "Postfix")
        return self

    def __exit__(self, *_: object) -> None:
        self._control("stop")
        print(run(*AS_ROOT, "grep", "-v", "postfix-script", self.folder / "log"))
        run(*AS_ROOT, "rm", "-r", self.folder)

    def _control(self, action: str) -> None:
        run(*AS_ROOT, "/usr/sbin/postfix", "-c", self.folder, action)
