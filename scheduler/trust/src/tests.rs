use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::sign::CertifiedKey;
use wasq_task::ContentHash;

use crate::*;

const HOUR: Duration = Duration::from_secs(3600);

fn terms(nodes: u32) -> Terms {
    Terms { nodes, expires_at: SystemTime::now() + HOUR, name: None, keeps_apart: false }
}

/// The machine `who` asks for the name `name`. With a `?` after it, a like one will do.
fn ask(
    register: &mut Register,
    who: &str,
    name: &str,
    token: Option<&Token>,
) -> Result<(u32, String), Denial> {
    let (certificate, secret) = (ContentHash::of(who.as_bytes()), token.map(Token::secret));
    let (insists, name) = (!name.ends_with('?'), name.trim_end_matches('?'));
    let applicant = Applicant { certificate, secret: secret.as_ref(), name, insists };
    let member = register.admit(applicant, "front", SystemTime::now()).unwrap()?;
    Ok((member.number, member.name))
}

#[test]
fn a_token_reads_back_and_a_slip_in_copying_it_is_noticed() {
    let token = Token::generate(ContentHash::of(b"controller")).unwrap();
    let text = token.to_string();
    assert_eq!(format!(" {text}\n").parse(), Ok(token));
    assert_eq!("secret".parse::<Token>(), Err(TokenError::NotAToken));
    for place in "wasq1-".len()..text.len() {
        assert_eq!(text[..place].parse::<Token>(), Err(TokenError::Damaged));
    }
    let with_wrong_check = "wasq1-".to_owned() + &"0".repeat(88);
    assert_eq!(with_wrong_check.parse::<Token>(), Err(TokenError::Damaged));
}

#[test]
fn a_token_admits_as_many_nodes_as_it_was_made_for_also_over_restarts() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Register::open(folder.path()).unwrap();
    let token = open().issue(terms(3)).unwrap();
    assert_eq!(token.controller(), open().credentials().fingerprint());

    assert_eq!(ask(&mut open(), "a", "pc", Some(&token)), Ok((1, "pc".into())));
    assert_eq!(ask(&mut open(), "a", "other", Some(&token)), Ok((1, "pc".into())));
    let taken = |name: &str| Err(Denial::NameTaken { name: name.into() });
    assert_eq!(ask(&mut open(), "b", "pc", Some(&token)), taken("pc"));
    assert_eq!(ask(&mut open(), "b", "front", Some(&token)), taken("front"));
    assert_eq!(ask(&mut open(), "b", "p c", Some(&token)), Err(Denial::BadName));
    assert_eq!(ask(&mut open(), "b", "pc?", Some(&token)), Ok((2, "pc-2".into())));
    assert_eq!(ask(&mut open(), "c", "front?", Some(&token)), Ok((3, "front-2".into())));
    assert_eq!(ask(&mut open(), "d", "late", Some(&token)), Err(Denial::UsedUp));
    assert_eq!(ask(&mut open(), "d", "late", None), Err(Denial::UnknownCertificate));
    assert_eq!(ask(&mut open(), "b", "", None), Ok((2, "pc-2".into())));

    let secret = wasq_task::codec::encode(&token.secret());
    for name in ["register", "controller"] {
        let path = folder.path().join(name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!std::fs::read(path).unwrap().windows(secret.len()).any(|bytes| bytes == secret));
    }
}

#[test]
fn foreign_expired_and_withdrawn_tokens_admit_nobody() {
    let folder = tempfile::tempdir().unwrap();
    let mut register = Register::open(folder.path()).unwrap();
    let foreign = Token::generate(register.credentials().fingerprint()).unwrap();
    let expired = register.issue(Terms { expires_at: SystemTime::now(), ..terms(1) }).unwrap();
    let withdrawn = register.issue(terms(1)).unwrap();
    register.withdraw(withdrawn.id()).unwrap();
    let named = register.issue(Terms { name: Some("pool-1".into()), ..terms(1) }).unwrap();

    assert_eq!(register.open_tokens(SystemTime::now()).count(), 1);
    assert_eq!(ask(&mut register, "a", "pc", Some(&foreign)), Err(Denial::UnknownToken));
    assert_eq!(ask(&mut register, "a", "pc", Some(&expired)), Err(Denial::Expired));
    assert_eq!(ask(&mut register, "a", "pc", Some(&withdrawn)), Err(Denial::UnknownToken));
    assert_eq!(ask(&mut register, "a", "pc", Some(&named)), Ok((1, "pool-1".into())));
}

#[test]
fn a_revoked_machine_gets_back_neither_by_its_key_nor_by_its_token() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Register::open(folder.path()).unwrap();
    let token = open().issue(terms(9)).unwrap();
    ask(&mut open(), "a", "pc", Some(&token)).unwrap();
    assert_eq!(open().revoke("pc").unwrap().unwrap().number, 1);
    assert_eq!(open().revoke("none").unwrap(), None);

    let fresh = open().issue(terms(9)).unwrap();
    assert_eq!(ask(&mut open(), "a", "pc", Some(&fresh)), Err(Denial::Revoked));
    assert_eq!(ask(&mut open(), "b", "pc", Some(&token)), Err(Denial::UnknownToken));
    assert_eq!(ask(&mut open(), "b", "pc", Some(&fresh)), Ok((2, "pc".into())));
    assert_eq!(ask(&mut open(), "a", "pc", None), Err(Denial::UnknownCertificate));
    open().forget("pc").unwrap();
    open().withdraw(token.id()).unwrap();
    assert_eq!(ask(&mut open(), "b", "pc", None), Err(Denial::UnknownCertificate));
    assert_eq!(ask(&mut open(), "c", "pc", Some(&fresh)), Ok((3, "pc".into())));
}

#[test]
fn a_torn_last_change_is_dropped_and_other_damage_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let (mut register, path) =
        (Register::open(folder.path()).unwrap(), folder.path().join("register"));
    let token = register.issue(terms(1)).unwrap();
    let before = std::fs::read(&path).unwrap().len();
    ask(&mut register, "a", "pc", Some(&token)).unwrap();
    let mut whole = std::fs::read(&path).unwrap();

    for length in [before + 2, before + 9, whole.len() - 1] {
        std::fs::write(&path, &whole[..length]).unwrap();
        let mut register = Register::open(folder.path()).unwrap();
        assert_eq!(ask(&mut register, "b", "pc", Some(&token)), Ok((1, "pc".into())));
        assert_eq!(Register::open(folder.path()).unwrap().members().count(), 1);
    }
    whole[4] = 0xc1;
    std::fs::write(&path, whole).unwrap();
    Register::open(folder.path()).unwrap_err();
}

/// What each side makes of a handshake: the server names the client, and both derive keys.
async fn shake(
    client: &Credentials,
    pinned: ContentHash,
    server: &Credentials,
) -> (io::Result<[u8; 64]>, io::Result<(ContentHash, [u8; 64])>) {
    let (near, far) = tokio::io::duplex(1 << 16);
    let (connected, accepted) = tokio::join!(client.connect(near, pinned), server.accept(far));
    (
        connected.map(|stream| export_keys(stream.get_ref().1, b"test")),
        accepted.map(|(stream, who)| (who, export_keys(stream.get_ref().1, b"test"))),
    )
}

#[tokio::test]
async fn each_side_must_have_the_key_of_the_certificate_that_it_is_known_by() {
    let [client, server, other] = [(); 3].map(|()| Credentials::generate().unwrap());
    let (connected, accepted) = shake(&client, server.fingerprint(), &server).await;
    assert_eq!(accepted.unwrap(), (client.fingerprint(), connected.unwrap()));

    let (connected, accepted) = shake(&client, server.fingerprint(), &other).await;
    assert!(is_other_certificate(&connected.unwrap_err()) && accepted.is_err());

    let with_wrong_key = |owner: &Credentials| {
        let mut copy = owner.clone();
        copy.signer =
            Arc::new(CertifiedKey::new(owner.signer.cert.clone(), other.signer.key.clone()));
        copy
    };
    assert!(shake(&client, server.fingerprint(), &with_wrong_key(&server)).await.0.is_err());
    assert!(shake(&with_wrong_key(&client), server.fingerprint(), &server).await.1.is_err());
}
