//! Tokens by model from an agent's folder: `cargo run --example usage -- codex ~/.codex`.

use std::{collections::BTreeMap, env, error::Error};

use codex_peek_rollout::{Tokens, Usage, discover};

fn main() -> Result<(), Box<dyn Error>> {
    let [agent, folder] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: AGENT FOLDER".into());
    };
    let usage = Usage::count(&discover(agent.parse()?, folder.as_ref()).logs);

    let mut by_model = BTreeMap::<&str, Tokens>::new();
    for response in usage
        .sessions
        .iter()
        .flat_map(|session| session.responses())
    {
        *by_model
            .entry(response.model.unwrap_or("unknown"))
            .or_default() += response.tokens;
    }
    assert_eq!(by_model.values().copied().sum::<Tokens>(), usage.total());
    by_model
        .iter()
        .for_each(|(model, tokens)| println!("{} {model}", tokens.total()));
    usage
        .caveats
        .iter()
        .for_each(|caveat| println!("a lower bound: {caveat}"));
    Ok(())
}
