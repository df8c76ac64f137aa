//! An administrator's requests about the machines that may join.

use std::time::SystemTime;

use wasq_protocol::{
    Answer, MAX_TOKEN_LIFE, MAX_TOKEN_NODES, MemberRefusal, MemberRequest, Refusal, Reply,
};
use wasq_task::printable;
use wasq_task::units::Time;
use wasq_trust::Terms;

use super::requests::Client;

impl Client {
    pub async fn members(&self, request: MemberRequest) -> Answer {
        self.must_administer("manage the nodes that join")?;
        let gate = &self.shared.gate;
        match request {
            MemberRequest::Listen(address) => gate.listen(address).await?,
            MemberRequest::Token { nodes, valid_for, keeps_apart } => {
                if !(1..=MAX_TOKEN_NODES).contains(&nodes) || valid_for > MAX_TOKEN_LIFE {
                    let longest = Time(MAX_TOKEN_LIFE);
                    let cause = format!(
                        "a token admits 1 to {MAX_TOKEN_NODES} nodes, and lasts at most {longest}"
                    );
                    return Err(Refusal::BadRequest { cause });
                }
                let expires_at = SystemTime::now() + valid_for;
                let token =
                    gate.issue(Terms { nodes, expires_at, name: None, keeps_apart }).await?;
                tracing::info!(uid = self.caller.account.uid, nodes, "issued a token");
                return Ok(Reply::Token(token.to_string()));
            }
            MemberRequest::WithdrawTokens => gate.withdraw_token(None).await?,
            MemberRequest::List => return gate.members().await.map(Reply::Members),
            MemberRequest::Revoke(names) => {
                for name in self.known(names, false).await? {
                    gate.revoke(name).await?;
                }
            }
            MemberRequest::Forget(names) => {
                for name in self.known(names, true).await? {
                    gate.forget(name).await?;
                }
            }
        }
        Ok(Reply::Done)
    }

    /// Refuses all of `names` if one is wrong.
    async fn known(&self, names: Vec<String>, must_be_away: bool) -> Result<Vec<String>, Refusal> {
        let all = self.shared.gate.members().await?.nodes;
        for name in &names {
            let shown = || printable(&format!("{name:.80}"));
            match all.binary_search_by(|member| member.name.cmp(name)) {
                Err(_) => return Err(MemberRefusal::NoSuchMember(shown()).into()),
                Ok(place) if must_be_away && all[place].connected.is_some() => {
                    return Err(MemberRefusal::Connected(shown()).into());
                }
                Ok(_) => {}
            }
        }
        Ok(names)
    }
}
