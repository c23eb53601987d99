use insta::assert_snapshot;

use crate::{
    holmes::{ANSWER, Holmes, stream},
    sandbox::{Sandbox, alert, body},
};

#[test]
fn each_model_runs_with_and_without_runbooks_and_is_judged_by_the_same_exclusions() {
    let holmes = Holmes::new(|request| {
        let answer = if request["model"] == "large" { ANSWER } else { "**Cause:** Unknown." };
        match request["conversation_history"][1]["content"]
            .as_str()
            .unwrap()
            .contains("Look at the volume first")
        {
            true => stream(&["kubectl get pvc -n shop"], answer),
            false => stream(&["istioctl analyze -n shop", "kubectl get pvc -n shop"], answer),
        }
    });
    let sandbox = Sandbox::with_config(&(holmes.config() + "runbooks: runbooks"));
    sandbox.write(
        "runbooks/shop.md",
        "---\nmatchers: []\ndo_not_use: [istioctl]\n---\nLook at the volume first.",
    );
    let line = "compare - --yes --model large,small --expect 'NO SPACE  left' --expect network";
    assert_snapshot!(
        "compare",
        sandbox.feed(line, &body(&[alert("shop", "cart", &[])])).transcript()
    );
}

#[test]
fn the_same_model_and_prompt_is_never_paid_for_twice() {
    let holmes = Holmes::answering();
    let without_runbook = body(&[alert("shop", "cart", &[("alertname", "QueueIsLong")])]);
    let line = "compare - --yes -o json --model small --model small";
    let results = Sandbox::with_config(&holmes.config()).feed(line, &without_runbook).json();
    assert_eq!((holmes.prompts().len(), &results["runs"][0]["model"]), (1, &"small".into()));
    assert_eq!(results["usd"], 0.01);
}
