use super::{START, logged};
use crate::{
    cluster::evidence::symptom::find,
    report::{EventFacts, Facts, Symptom},
    time::HOUR,
};

const DOWN: &str = "ERROR dial tcp pg.data:5432: connect: connection refused";

fn of_crash(log: &str) -> Option<Symptom> {
    let found = find(&logged(log, true), "shop", None)?;
    Some(if let Symptom::Host { name, .. } = found {
        Symptom::Host { name, address: None }
    } else {
        found
    })
}

fn database() -> Option<Symptom> {
    Some(Symptom::Host { name: "pg.data".into(), address: None })
}

#[test]
fn every_clients_words_for_one_host_give_one_symptom() {
    for log in [
        DOWN,
        "FATAL main.go:41: failed to connect to `host=pg.data.svc user=a database=b`: dial error (dial tcp 10.96.0.7:5432: i/o timeout)",
        "Traceback (most recent call last):\n  File \"db.py\", line 3, in connect\npsycopg2.OperationalError: connection to server at \"pg.data.svc.cluster.local\" (10.96.0.7), port 5432 failed: Connection refused\n\tIs the server running on that host and accepting TCP/IP connections?",
        "ERROR Application run failed\norg.postgresql.util.PSQLException: Connection to pg.data.svc:5432 refused. Check that the hostname and port are correct.\n\tat org.postgresql.Driver.connect(Driver.java:305)\nCaused by: java.net.ConnectException: Connection refused",
        "Error: connect ECONNREFUSED pg.data.svc.cluster.local.:5432\n    at TCPConnectWrap.afterConnect (node:net:1555:16)\nNode.js v22.1.0\nnpm error code 1\nnpm error command failed",
        r#"{"level":"error","msg":"query failed","error":"postgres://app:pw@pg.data/shop: context deadline exceeded"}"#,
        "ERROR 2003 (HY000): Can't connect to MySQL server on 'pg.data' (111)",
        "could not connect to server: Connection refused\n\tIs the server running on host \"pg.data\" (10.96.0.7) and accepting",
        "pg.data:5432 - no response\nwaiting for the database",
        &format!("{DOWN}\nFATAL giving up after 5 attempts"),
        &format!("{DOWN}\nERROR database is unavailable, exiting"),
        &format!("ERROR cannot read the optional file a.yaml\n{DOWN}"),
    ] {
        assert_eq!(of_crash(log), database(), "{log}");
    }
}

#[test]
fn dns_is_one_symptom_whatever_was_looked_up() {
    for log in [
        "ERROR dial tcp: lookup redis on 10.96.0.10:53: read udp 10.244.0.4:4211->10.96.0.10:53: i/o timeout",
        "Error: getaddrinfo EAI_AGAIN api.example.com",
        "socket.gaierror: [Errno -3] Temporary failure in name resolution",
        "curl: (28) Resolving timed out after 5000 milliseconds",
    ] {
        assert_eq!(of_crash(log), Some(Symptom::Dns), "{log}");
    }
}

#[test]
fn a_failure_of_the_clients_own_is_no_symptom() {
    for log in [
        "ERROR dial tcp redis:6379: connection refused",
        "ERROR dial tcp redis.shop.svc.cluster.local:6379: connection refused",
        "ERROR dial tcp 127.0.0.1:5432: connection refused",
        "ERROR dial tcp: lookup pg.dta on 10.96.0.10:53: no such host",
        "FATAL pg.data:5432: password authentication failed",
        "ERROR worker.go:112: timeout",
        &format!("{DOWN}\nERROR bad password for user shop\n{DOWN}"),
        &format!("{DOWN}\npanic: assignment to entry in nil map"),
        &format!("{DOWN}\nFATAL startup failed: STRIPE_KEY is not set"),
        &format!("{DOWN}\nFATAL invalid value for connect_timeout"),
        &format!("{DOWN}\nFATAL dial tcp redis:6379: connection refused"),
    ] {
        assert_eq!(of_crash(log), None, "{log}");
    }
}

#[test]
fn a_running_client_has_the_symptom_only_if_its_other_errors_follow_from_it() {
    let of_running = |other: &str| find(&logged(&format!("{other}\n{DOWN}"), false), "shop", None);
    assert_eq!(of_running("ERROR GET /cart 503 2ms"), database());
    assert_eq!(of_running("ERROR template cart.html is missing"), None);
}

#[test]
fn an_old_error_gives_none() {
    assert_eq!(find(&Facts { read_at: START + HOUR, ..logged(DOWN, true) }, "shop", None), None);
}

#[test]
fn a_host_is_also_known_by_its_address() {
    let of = |log| find(&logged(log, true), "shop", None).unwrap();
    let named = of("ERROR connection to server at \"pg.data\" (10.96.0.7), port 5432: refused");
    let by_address = of("ERROR read tcp 10.244.0.4:4211->10.96.0.7:5432: i/o timeout");
    assert!(by_address.is_like(&named) && by_address.to_string().starts_with("10.96.0.7 "));
    assert!(!of("Error: connect ECONNREFUSED 10.96.0.8:5432").is_like(&named));
}

#[test]
fn a_registry_that_fails_is_a_symptom_and_a_missing_tag_is_not() {
    let of_pull = |image: &str, why: &str| {
        let message = format!("Failed to pull image \"{image}\": {why}");
        let events = vec![EventFacts { message, ..EventFacts::default() }];
        find(&Facts { events, ..Facts::default() }, "shop", None)
    };
    let registry = |host: &str| Some(Symptom::Registry(host.into()));
    assert_eq!(of_pull("r.example.com/a:1", "503 Service Unavailable"), registry("r.example.com"));
    assert_eq!(of_pull("library/redis:7", "toomanyrequests"), registry("docker.io"));
    assert_eq!(of_pull("r.example.com/timeout:429", "r.example.com/timeout:429: not found"), None);
}
