use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot};

async fn next<T>(inbox: &mut mpsc::Receiver<T>) -> Option<T> {
    inbox.recv().await // mark: next
}

async fn total(mut inbox: mpsc::Receiver<u32>) -> u32 {
    let mut sum = 0;
    while let Some(amount) = next(&mut inbox).await { // mark: total
        sum += amount;
    }
    sum
}

async fn run() {
    let (outbox, inbox) = mpsc::channel(4);
    let spare = outbox.clone();
    spare.send(20).await.unwrap();
    drop(spare);
    outbox.send(22).await.unwrap();
    let (_go, signal) = oneshot::channel::<()>();
    tokio::spawn(async move {
        signal.await.ok(); // mark: signal
    });
    let sum = tokio::spawn(total(inbox)).await; // mark: run
    println!("{sum:?}");
}

fn main() {
    let mut builder = match std::env::args().nth(1).as_deref() {
        Some("current") => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    builder.worker_threads(2).build().unwrap().block_on(run());
}
