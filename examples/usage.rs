//! Tokens by model from an agent's folder: `cargo run --example usage -- codex ~/.codex`.

use std::{collections::BTreeMap, env, error::Error};

use codex_peek_rollout::{Tokens, Usage, discover};

fn main() -> Result<(), Box<dyn Error>> {
    let [agent, folder] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: AGENT FOLDER".into());
    };
    let usage = Usage::count(&discover(agent.parse()?, folder.as_ref()).logs);

    let mut by_model = BTreeMap::<&str, Tokens>::new();
    for session in &usage.sessions {
        for response in session.responses() {
            let model = response.model.unwrap_or("unknown");
            *by_model.entry(model).or_default() += response.tokens;
        }
    }
    assert_eq!(by_model.values().copied().sum::<Tokens>(), usage.total());

    for (model, tokens) in &by_model {
        println!("{} {model}", tokens.total());
    }
    for caveat in &usage.caveats {
        println!("a lower bound: {caveat}");
    }
    Ok(())
}
